import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { redline, startRedline } from '../support/cli.js';
import { scratchFolder } from '../support/files.js';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

/** A user's folder, with no Temporal settings and no approvals. What runs in it is stopped after the test. */
export function newProject(extraEnv = {}) {
  const cwd = scratchFolder();
  const env = {
    XDG_STATE_HOME: join(cwd, 'state'),
    TEMPORAL_CONFIG_FILE: join(cwd, 'no-profiles.toml'),
    TEMPORAL_ADDRESS: undefined,
    TEMPORAL_PROFILE: undefined,
    ...extraEnv,
  };
  const run = (...args) => redline(args, { cwd, env });
  cleanups.push(() => run('down'));
  return {
    cwd,
    env,
    run,
    start(...args) {
      const started = startRedline(args, { cwd, env });
      cleanups.push(() => started.child.kill() && started.ended);
      return started;
    },
    async json(...args) {
      const { code, stdout, stderr } = await run(...args, '--json');
      if (code !== 0) throw new Error(`redline ${args.join(' ')} exited with ${code}: ${stderr}`);
      return JSON.parse(stdout);
    },
    stackFile: join(cwd, '.redline/.stack/stack.json'),
    /** Writes a simulated study whose probes last `seconds`, and returns its file. */
    spec(name, fields = {}, seconds = 2) {
      const lines = Array.from({ length: 20 * seconds }, (_, index) =>
        JSON.stringify({ timestamp: index * 50, input_length: 100 + (index % 7), output_length: 8 }),
      );
      writeFileSync(join(cwd, `${name}.jsonl`), lines.join('\n'));
      const spec = {
        name,
        model: { id: 'sim-8b' },
        engine: { kind: 'sim' },
        trace: { path: `${name}.jsonl` },
        slo: { ttft_ms: 5000 },
        ...(fields.search ? {} : { load: { sampling_u: 1 } }),
        ...fields,
      };
      writeFileSync(join(cwd, `${name}.json`), JSON.stringify(spec, null, 2));
      return `${name}.json`;
    },
  };
}

/** The live processes that were started in a project and whose command line holds `text`. */
export function processesOf({ env }, text = '') {
  return readdirSync('/proc')
    .filter((pid) => {
      try {
        const [environ, argv] = ['environ', 'cmdline'].map((file) =>
          readFileSync(`/proc/${pid}/${file}`, 'utf8'),
        );
        return environ.includes(env.XDG_STATE_HOME) && argv.includes(text);
      } catch {
        return false;
      }
    })
    .map(Number);
}
