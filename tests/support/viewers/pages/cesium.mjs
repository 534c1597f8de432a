// CesiumJS, with no globe. A stop is in Earth-fixed coordinates, and the camera is level with the ellipsoid.
window.CESIUM_BASE_URL = '/packages/cesium/Build/Cesium/';
const Cesium = await import(`${CESIUM_BASE_URL}index.js`);

export async function open({file}) {
  const widget = new Cesium.CesiumWidget(document.body, {
    globe: false, baseLayer: false, skyBox: false, skyAtmosphere: false, msaaSamples: 1, useDefaultRenderLoop: false,
    contextOptions: {webgl: {preserveDrawingBuffer: true}},
  });
  const {scene, camera, canvas} = widget, {Cartesian3} = Cesium;
  scene.renderError.addEventListener((_, error) => console.error(error.message));
  const tileset = scene.primitives.add(await Cesium.Cesium3DTileset.fromUrl(file, {foveatedTimeDelay: 0}));
  tileset.tileFailed.addEventListener(error => console.error(error.message));
  const usualError = tileset.maximumScreenSpaceError;
  let calm;

  function render(isDrawn) {
    scene.debugCommandFilter = () => isDrawn;  // a frame takes seconds in software, and loading needs many
    widget.resize();
    widget.render();
  }

  return {
    go({position, forward, fov, isFinest}) {
      const destination = Cartesian3.fromArray(position), direction = Cartesian3.fromArray(forward);
      const zenith = Cesium.Ellipsoid.WGS84.geodeticSurfaceNormal(destination);
      const right = Cartesian3.normalize(Cartesian3.cross(direction, zenith, new Cartesian3()), new Cartesian3());
      camera.setView({destination, orientation: {direction, up: Cartesian3.cross(right, direction, new Cartesian3())}});
      Object.assign(camera.frustum, {fov: Cesium.Math.toRadians(fov), near: 0.1});
      tileset.maximumScreenSpaceError = isFinest ? 0.01 : usualError;
      calm = 0;
    },
    async step() {
      await new Promise(resume => setTimeout(resume, 50));
      render(false);
      const primitive = tileset.gaussianSplatPrimitive, splats = primitive?._drawCommand?.instanceCount ?? 0;
      const wanted = tileset._selectedTiles.reduce((sum, tile) => sum + tile.content.pointsLength, 0);
      const isBusy = !tileset.tilesLoaded || primitive?._pendingSnapshot || primitive?._sorterPromise;
      calm = splats && splats === wanted && !isBusy ? calm + 1 : 0;
      return {splats, isSettled: calm > 4};
    },
    picture() {
      render(true);
      return canvas.toDataURL();
    },
  };
}
