// The SuperSplat viewer, inside its own page. It has Y up, and `?debug` lets a script move its camera.
const DEGREES = 180 / Math.PI;

export async function open() {
  await shown;
  const cameras = [...app.renderer.gsplatDirector.camerasMap.values()];
  const manager = cameras.flatMap(camera => [...camera.layersMap.values()]).find(layer => layer.gsplatManager).gsplatManager;
  let calm, isLoaded, hasOpened = false;
  app.systems.gsplat.on('frame:ready', (camera, layer, isReady, loading) => { isLoaded = isReady && !loading; });

  return {
    go({position, forward: [x, y, z], fov, isFinest}) {
      const angles = [Math.asin(y) * DEGREES, Math.atan2(-x, -z) * DEGREES, 0];
      if (hasOpened) setCameraState({position, angles, fov, distance: 1, mode: 'orbit'});  // the first stop is the page's own
      if (isFinest) app.scene.gsplat.splatBudget = 1e9;
      [calm, hasOpened] = [0, true];
    },
    async step() {
      await new Promise(resume => setTimeout(resume, 50));
      manager.world._lodUpdateRequested = app.renderNextFrame = true;  // or it chooses levels only every tenth frame
      await new Promise(resume => app.once('frameend', resume));
      const isSorting = manager.sortNeeded || manager.cpuSorter.jobsInFlight || manager.hasPendingSort;
      calm = isLoaded && !isSorting ? calm + 1 : 0;
      return {splats: app.renderer._gsplatCount, isSettled: calm > 2};
    },
    picture: () => app.graphicsDevice.canvas.toDataURL(),
  };
}
