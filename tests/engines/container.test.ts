import { expect, test } from '@jest/globals';
import { shellCommand } from '../../src/engines/command.js';
import { baselineOf } from '../../src/engines/config.js';
import { specFor } from './fixtures.js';

function command(kind, engine, rest = {}) {
  const spec = specFor(kind, { image: 'org/engine:1', ...engine }, rest);
  return shellCommand(spec, baselineOf(spec));
}

test('the command to deploy runs the image that was measured', () => {
  const engine = {
    args: { np: 2, 'chat-template-file': '/etc/my chat.jinja', 'api-prefix': '/api' },
    env: { A: 1, HF_TOKEN: { from_env: 'MINE' }, GONE: { unset: true } },
    docker_args: ['--shm-size', '8g'],
  };
  expect(command('llama.cpp', engine, { model: { id: '/models/m.gguf' } })).toBe(
    'HF_TOKEN="$MINE" docker run --rm --init --network host --ipc host --gpus all ' +
      "--mount 'type=bind,source=/models,target=/models,readonly' " +
      "--mount 'type=bind,source=/etc/my chat.jinja,target=/etc/my chat.jinja,readonly' " +
      "--env 'A=1' --env HF_TOKEN --shm-size 8g --entrypoint llama-server org/engine:1 " +
      "--model /models/m.gguf --parallel 2 --chat-template-file '/etc/my chat.jinja' --api-prefix /api " +
      '--host 127.0.0.1 --metrics --threads-http 258',
  );
});

test('each process of a split sees its options, and the router gets no GPU', () => {
  const lines = command('trtllm', { roles: { prefill: {}, decode: {} } }).split('\n');
  expect(lines.map((line) => line.includes('--gpus all'))).toEqual([true, true, false]);
  for (const line of lines)
    expect(line).toMatch(/^printf .* && docker run .* --workdir "\$PWD" --entrypoint/);
});
