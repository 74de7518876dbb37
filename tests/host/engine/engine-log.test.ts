import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { adapterFor } from '../../../src/engines/index.js';
import { EngineLog } from '../../../src/host/engine/engine-log.js';
import { dataFile, describeWithData } from '../../support/files.js';

function read(kind, text) {
  const log = new EngineLog(adapterFor(kind));
  text.split('\n').forEach((line) => log.add(line));
  return log;
}
const explain = (kind, text) => read(kind, text).explain('exited', 'it exited');

const WRAPPERS = `${'  File "core.py", line 1, in run\n'.repeat(50)}NCCL error: remote process exited
RuntimeError: Engine core initialization failed. See root cause above.`;

test.each([
  ['no_room_for_kv', 'ValueError: No available memory for the cache blocks. Try increasing'],
  [
    'context_too_long',
    'ValueError: 20 GiB KV cache is needed, which is larger than the available KV cache memory',
  ],
  ['gpu_busy', 'ValueError: Free memory on device (3/79 GiB) is less than desired GPU memory utilization'],
  ['out_of_memory', 'torch.OutOfMemoryError: CUDA out of memory. Process 7 has 78.1 GiB memory in use.'],
  ['port_in_use', 'OSError: [Errno 98] Address already in use'],
  ['bad_flag', 'vllm: error: unrecognized arguments: --max-num-seq 4'],
  ['illegal_config', 'Total number of attention heads (28) must be divisible by tensor parallel size (8).'],
  ['hang', 'TimeoutError: Timed out waiting for engine core processes to start.'],
])('the first cause names the failure: %s', (kind, line) => {
  const failure = explain(
    'vllm',
    `Address already in use. Retrying\nloading\n\x1b[31m${line}\x1b[0m\n${WRAPPERS}`,
  );
  expect(failure).toMatchObject({ kind, message: `it exited: ${line}` });
  expect(failure.log_lines).toHaveLength(5);
  expect(failure.log_lines[2]).toBe(line);
});

test('an unknown cause shows the first exception, or else the last lines', () => {
  expect(explain('vllm', `KeyError: 'rope'\n${'x\n'.repeat(20)}RuntimeError: wrapped`)).toMatchObject({
    kind: 'exited',
    message: "it exited: KeyError: 'rope'",
  });
  expect(explain('vllm', 'a\nb')).toEqual({ kind: 'exited', message: 'it exited', log_lines: ['a', 'b'] });
});

test.each([
  ['./serve.sh: line 3:  4242 Killed                  vllm serve "$@"', true],
  ['Segmentation fault (core dumped)', true],
  ['Aborted request cmpl-1.', false],
  ['./serve.sh: line 1: module: command not found', false],
])('%s announces a death: %s', (line, dead) => expect(read('vllm', line).announcedDeath).toBe(dead));

describeWithData('captured logs', () => {
  const captured = (path) => readFileSync(dataFile(`captures/${path}`), 'utf8');

  test.each([
    ['llama-cpp/fail-bad-flag.txt', 'bad_flag'],
    ['llama-cpp/fail-bad-value.txt', 'bad_flag'],
    ['llama-cpp/fail-missing-model.txt', 'model_not_found'],
    ['llama-cpp/fail-port-in-use.txt', 'port_in_use'],
    ['llama-cpp/fail-port-in-use-cut-short.txt', 'exited'],
    ['h100/llama-cpp/server-bad-flag.log', 'bad_flag'],
    ['h100/llama-cpp/server-oom.log', 'out_of_memory'],
  ])('%s is %s', (path, kind) => expect(explain('llama.cpp', captured(path)).kind).toBe(kind));

  test.each(['llama-cpp/startup.log', 'h100/llama-cpp/server.log'])('%s shows no failure', (path) => {
    expect(read('llama.cpp', captured(path)).announcedDeath).toBe(false);
    expect(explain('llama.cpp', captured(path))).toMatchObject({ kind: 'exited', message: 'it exited' });
  });

  test('the KV capacity is the whole context', () => {
    expect(read('llama.cpp', captured('h100/llama-cpp/server.log')).kvCapacityTokens).toBe(16384);
  });

  test('PyTorch out of memory is a busy GPU only when another process holds it', () => {
    const [shared, alone] = captured('h100/pytorch-oom.txt').split('# empty GPU');
    expect([explain('vllm', shared).kind, explain('vllm', alone).kind]).toEqual([
      'gpu_busy',
      'out_of_memory',
    ]);
  });
});
