import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { builtFile, packageFile } from '../../src/system/paths.js';

const folder = packageFile('tests/studies/histories');
const saved = readdirSync(folder).filter((name) => name.endsWith('.json.gz'));

Runtime.install({ logger: new DefaultLogger('ERROR'), telemetryOptions: { logging: { forward: {} } } });

const read = (name) => JSON.parse(gunzipSync(readFileSync(join(folder, name))).toString());

async function replayErrors(histories) {
  const options = { workflowBundle: { codePath: builtFile('workflow-bundle.js') } };
  const errors = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(options, histories)) {
    if (error) errors.push(`${workflowId}: ${error.message}`);
  }
  return errors;
}

// If this fails, the change would break studies that are running. Put it behind `patched()`; never record again.
test.each(saved)('the workflows of %s still replay', async (name) => {
  expect(await replayErrors(read(name))).toEqual([]);
});

test('a history that the code no longer follows is noticed', async () => {
  const renamed = JSON.parse(JSON.stringify(read(saved[0])).replaceAll('"sampleGpus"', '"sampleOtherwise"'));
  expect((await replayErrors(renamed)).join()).toMatch(/nondeterminism/i);
});
