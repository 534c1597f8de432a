// node photograph.mjs JOB, from the folder that has node_modules.
// Serves an export on loopback, flies a viewer through the job's stops, and prints what it drew as JSON.
import {createRequire} from 'node:module';

const require = createRequire(`${process.cwd()}/`);
const express = require('express'), {chromium} = require('playwright-core');
const job = JSON.parse(process.argv[2]);

const site = express().get('/favicon.ico', (_, reply) => reply.end()).use(express.static(job.folder));
site.use('/pages', express.static(`${import.meta.dirname}/pages`)).use('/packages', express.static('node_modules'));
const server = await new Promise(done => { const own = site.listen(0, '127.0.0.1', () => done(own)); });
const browser = await chromium.launch({
  executablePath: job.chromium,
  args: ['--use-angle=swiftshader', '--enable-unsafe-swiftshader', '--disable-gpu-watchdog', '--disable-background-networking',
    '--disable-component-update', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
});

// Runs in the page. Each stop gives the splats and the picture of every set of splats drawn there, the settled one last.
async function fly(job) {
  const viewer = await (await import(`/pages/${job.viewer}.mjs`)).open(job), results = [];
  for (const stop of job.stops) {
    const pictures = [];
    viewer.go(stop);
    for (let isSettled = false, splats; !isSettled;) {
      ({splats, isSettled} = await viewer.step());
      // Until the first load ends, all is a hole.
      if (isSettled || (results.length && splats !== (pictures.at(-1) ?? results.at(-1).at(-1))[0])) {
        pictures.push([splats, viewer.picture()]);
      }
    }
    results.push(pictures);
  }
  return results;
}

async function photograph(page) {
  page.setDefaultTimeout(0);
  await page.addInitScript(() => { window.shown = new Promise(done => { window.firstFrame = done; }); });  // SuperSplat calls it
  await page.goto(`http://127.0.0.1:${server.address().port}/${job.address}`);
  return page.evaluate(fly, job);
}

try {
  const page = await browser.newPage({viewport: job.viewport});
  const failure = new Promise((_, fail) => {
    page.on('pageerror', fail);
    page.on('console', message => message.type() === 'error' && fail(new Error(`${message.text()} ${message.location().url}`)));
    setTimeout(() => fail(new Error('The viewer did not settle')), job.seconds * 1000).unref();
  });
  console.log(JSON.stringify(await Promise.race([failure, photograph(page)])));
} finally {
  await browser.close();
  server.close();
}
