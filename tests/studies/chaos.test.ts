import { describe, expect, test } from '@jest/globals';
import { audit } from '../../bench/chaos/audit.js';
import { readWitnesses } from '../../bench/chaos/evidence.js';
import { packageFile } from '../../src/system/paths.js';
import { eventually, start } from '../support/cli.js';
import { scratchFolder } from '../support/files.js';

test('studies come through the short form of the chaos benchmark', async () => {
  const argv = ['--import', 'tsx', 'bench/chaos/main.ts', '--short'];
  const { code, stdout } = await start(process.execPath, argv, { cwd: packageFile('') }).ended;
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/Finished probes lost +0\n/) });
}, 400_000);

describe('its checks can fail', () => {
  const probe = { number: 1, startedMs: 10, passed: 5 };
  const call = { number: 1, scheduledMs: 0, result: probe };
  const replay = { startedMs: 20, requests: 6, whole: true };
  const sound = { name: 'trial', calls: [call], stored: [probe], replays: [replay] };
  const later = { ...replay, startedMs: 120 };

  test.each([
    ['a sound trial', {}, 0],
    [
      'a replay that a fault interrupted',
      { calls: [call, { number: 2, scheduledMs: 100, result: null }], replays: [replay, later] },
      1,
    ],
    [
      "a result from the host's journal",
      {
        calls: [
          { ...call, result: null },
          { ...call, scheduledMs: 100 },
        ],
      },
      0,
    ],
  ])('%s is no fault', (_, change, interrupted) => {
    expect(audit({ ...sound, ...change })).toMatchObject({
      finished: 1,
      lost: [],
      repeated: [],
      interrupted,
    });
  });

  test.each([
    ['lost', 'not in the store', { stored: [] }],
    ['lost', 'not in the history', { calls: [] }],
    ['lost', 'no engine received', { replays: [{ ...replay, requests: 4 }] }],
    ['repeated', 'asked for again', { calls: [call, { number: 1, scheduledMs: 100, result: null }] }],
    ['repeated', 'stored twice', { stored: [probe, probe] }],
    ['repeated', 'no probe accounts for', { replays: [replay, later] }],
  ])('%s: %s', (kind, words, change) => {
    expect(audit({ ...sound, ...change })[kind]).toEqual([expect.stringContaining(words)]);
  });

  test('an engine sees a live one on its GPU, and no other', async () => {
    const folder = scratchFolder();
    const engine = (gpus, script = '') =>
      start(process.execPath, ['--import', packageFile('bench/chaos/witness.js'), '-e', script], {
        env: { WITNESS_FOLDER: folder, CUDA_VISIBLE_DEVICES: gpus },
      });
    await engine('gpu-b').ended;
    const live = engine('gpu-a', 'setTimeout(() => {}, 30_000)');
    await eventually(() => readWitnesses(folder).length === 2);
    await engine('gpu-a,gpu-b').ended;
    live.child.kill();
    expect(readWitnesses(folder).flatMap(({ rivals }) => rivals)).toEqual([
      { gpu: 'gpu-a', pid: live.child.pid },
    ]);
  });
});
