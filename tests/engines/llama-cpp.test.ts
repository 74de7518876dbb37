import { expect, test } from '@jest/globals';
import { shellCommand } from '../../src/engines/command.js';
import { baselineOf, illegalReasons, totalGpus } from '../../src/engines/config.js';
import { withKnobs } from '../../src/study/config.js';
import { setting, specFor } from './fixtures.js';

const spec = (args, rest = {}) => specFor('llama.cpp', { args }, rest);
const command = (...parts) => shellCommand(spec(...parts), baselineOf(spec(...parts)));

function reasons(args, move = {}) {
  const config = withKnobs(baselineOf(spec(args)), move);
  return illegalReasons('llama.cpp', config, setting({ model: null, spec: spec(args) }));
}

test('writes flags as llama-server parses them', () => {
  const args = {
    '-np': 8,
    c: 4096,
    kvu: true,
    fa: true,
    ts: [3, 1],
    no_mmap: true,
    'no-host': true,
    metrics: false,
  };
  expect(command({ ...args, mlock: false, 'no-fork-thing': false })).toBe(
    'llama-server --model /models/m --parallel 8 --ctx-size 4096 --kv-unified --flash-attn on ' +
      '--tensor-split 3,1 --no-mmap --no-host --host 127.0.0.1 --threads-http 264',
  );
});

test('tells a hub id from a file', () => {
  expect(command({}, { model: { id: 'org/model-GGUF:Q4_K_M' } })).toContain(
    '--hf-repo org/model-GGUF:Q4_K_M',
  );
  expect(command({}, { model: { id: 'models/m.gguf' } })).toContain('--model models/m.gguf');
  expect(command({ hf: 'org/x' })).not.toContain('--model');
});

test('a move in parallel never cuts the context below the longest request', () => {
  expect(reasons({ np: 4, c: 8192 })).toEqual([]);
  expect(reasons({ np: 4, c: 8192 }, { 'args.parallel': 8 })).toEqual([
    expect.stringMatching(/1024 tokens of context, and the longest has 2000/),
  ]);
  expect(reasons({ np: 4, c: 8192, kvu: true }, { 'args.parallel': 8 })).toEqual([]);
  expect(reasons({ np: 4 })).toEqual([]);
  expect(reasons({ np: 4 }, { 'args.parallel': 8 })).toEqual([expect.stringMatching(/unknown size/)]);
});

test('automatic slots keep their shared cache when the search sets their number', () => {
  expect(baselineOf(spec({ c: 2048 })).args).toEqual({ 'ctx-size': 2048, 'kv-unified': true });
  expect(reasons({ c: 2048 }, { 'args.parallel': 16 })).toEqual([]);
});

test.each([
  [{ np: 512, kvu: true }, /limit of 256/],
  [{ ctv: 'q8_0', fa: false }, /needs flash-attn/],
])('%j is illegal', (args, reason) => expect(reasons(args)).toEqual([expect.stringMatching(reason)]));

test.each([
  [{}, {}, 1],
  [{}, { gpus: 4 }, 4],
  [{ ts: '3,1' }, {}, 2],
  [{ dev: ['CUDA0', 'CUDA1', 'CUDA2'] }, { gpus: 4 }, 3],
  [{ sm: 'none' }, { gpus: 4 }, 1],
])('%j with hardware %j takes %d of 8 GPUs', (args, hardware, gpus) => {
  const written = spec(args, { hardware });
  expect(totalGpus('llama.cpp', baselineOf(written), setting({ spec: written }))).toBe(gpus);
});

test('kv-unified is turned off by leaving it out, which every build takes', () => {
  expect(command({ np: 4, 'kv-unified': false })).toBe(command({ np: 4 }));
  expect(command({ np: 4, 'no-kv-unified': true })).toBe(command({ np: 4 }));
});
