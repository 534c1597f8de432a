// Spark in three.js, which has Y up, with its default settings.
import * as THREE from 'three';
import {SparkRenderer, SplatMesh} from '/packages/@sparkjsdev/spark/dist/spark.module.js';

export async function open({file}) {
  const renderer = new THREE.WebGLRenderer(), aspect = innerWidth / innerHeight;
  renderer.setSize(innerWidth, innerHeight);
  const spark = new SparkRenderer({renderer, autoUpdate: false}), mesh = new SplatMesh({url: file});
  await mesh.initialized;
  const scene = new THREE.Scene().add(spark, mesh), camera = new THREE.PerspectiveCamera(50, aspect, 0.01, 1e5);

  return {
    go({position, forward, fov}) {
      camera.position.fromArray(position);
      camera.lookAt(new THREE.Vector3(...forward).add(camera.position));
      camera.setFocalLength(camera.getFilmWidth() / 2 / Math.tan(THREE.MathUtils.degToRad(fov) / 2));
      camera.updateMatrixWorld();
    },
    async step() {
      await spark.update({scene, camera});  // which also sorts
      return {splats: spark.activeSplats, isSettled: spark.display === spark.current && !spark.sortDirty};
    },
    picture() {
      renderer.render(scene, camera);
      return renderer.domElement.toDataURL();
    },
  };
}
