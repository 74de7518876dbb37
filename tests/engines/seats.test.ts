import { expect, test } from '@jest/globals';
import { launchPlans } from '../../src/engines/command.js';
import { baselineOf, gpuNeeds } from '../../src/engines/config.js';
import { inLaunchOrder } from '../../src/engines/seats.js';
import { reserveSeats } from '../../src/host/engine/address.js';
import { setting, specFor } from './fixtures.js';

test.each([
  ['vllm', { tp: 4, dp: 3 }, [1, 3, 6, 12]],
  ['vllm', { tp: 4, 'distributed-executor-backend': 'ray' }, [1]],
  ['sglang', { tp: 4, dp: 2, 'enable-dp-attention': true }, [1, 2, 4]],
  ['sglang', { tp: 4, dp: 2 }, [1]],
  ['trtllm', { tp_size: 4 }, [1]],
  ['trtllm-dynamo', { tp_size: 4 }, undefined],
])('%s with %j can lie on %j hosts', (kind, args, counts) => {
  const countsOf = (spec) => gpuNeeds(kind, baselineOf(spec), { ...setting(), spec })[0].host_counts;
  expect(countsOf(specFor(kind, { args }, { hardware: { gpus: 16 } }))).toEqual(counts);
  expect(countsOf(specFor(kind, { args }))).toBeUndefined();
});

/** Prefill on hosts 2 and 3, decode on host 3. */
async function splitPlans(kind, args = {}) {
  const spec = specFor(kind, { args, roles: { prefill: { args: { tp: 2 } }, decode: {} } });
  const config = baselineOf(spec);
  const grant = (host, ...gpus) => ({ id: '', host, placements: gpus.map((gpus) => ({ role: '', gpus })) });
  const grants = [grant('2', [0], [], []), grant('3', [0], [1], [])];
  const reserved = grants.map(({ host }) =>
    reserveSeats(spec, config, grants, { name: host, address: `127.0.0.${host}` }),
  );
  const seats = inLaunchOrder((await Promise.all(reserved)).flat());
  const plans = launchPlans(spec, config, {
    seats,
    endpoints: seats.map(({ endpoint }) => endpoint),
    folder: '.',
  });
  return { plans, commands: plans.map(({ argv }) => argv.join(' ')), head: seats[1] };
}

test("vLLM's nodes meet at the first, and the router knows only those that serve", async () => {
  const { plans, commands, head } = await splitPlans('vllm', { host: '0.0.0.0' });
  const master = `--master-addr 127.0.0.2 --master-port ${head.meeting_port}`;
  expect(commands[0]).toContain(`--nnodes 2 --node-rank 1 ${master} --headless`);
  expect(commands[1]).toMatch(new RegExp(`--nnodes 2 --node-rank 0 ${master}$`));
  expect(commands[2]).not.toContain('nnodes');
  expect(plans[2].env).toMatchObject({ VLLM_HOST_IP: '127.0.0.3', VLLM_NIXL_SIDE_CHANNEL_HOST: '127.0.0.3' });
  expect(commands[3]).toMatch(
    /--host 127.0.0.1 .*disaggregation --prefill \S+127.0.0.2:\d+ --decode \S+127.0.0.3:\d+$/,
  );
});

test("SGLang's nodes bind their own addresses, and share the first one's bootstrap port", async () => {
  const { commands, head } = await splitPlans('sglang');
  for (const [rank, command] of [commands[1], commands[0]].entries()) {
    expect(command).toContain(`--host 127.0.0.${2 + rank}`);
    expect(command).toContain(`--disaggregation-bootstrap-port ${head.endpoint.side_port}`);
    expect(command).toContain(
      `--nnodes 2 --node-rank ${rank} --dist-init-addr 127.0.0.2:${head.meeting_port}`,
    );
  }
});

test('a pinned address that other hosts cannot reach is refused', async () => {
  await expect(splitPlans('vllm', { host: '127.0.0.1' })).rejects.toThrow('leave the host flag out');
});
