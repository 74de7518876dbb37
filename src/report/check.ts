import { quote } from '../engines/command.js';
import { wordOf } from '../engines/flags.js';
import { CPU_GPU_KIND } from '../study/study.js';
import { GIB } from '../twin/memory.js';
import type { Preview, RolePreview } from './preview.js';
import { counted, figure, percent, plain, table, timeSpan } from './text.js';

/** What `check` prints: the verdict first, then what would be launched, replayed, searched and spent. */
export function renderCheck(preview: Preview): string {
  const sections: [title: string, lines: string[]][] = [
    [verdict(preview), preview.illegal],
    ...launches(preview),
    ['Memory of the whole model, before any split', memory(preview)],
    [`Traffic at sampling_u 1 (${preview.trace.format})`, traffic(preview)],
    [spaceTitle(preview), space(preview)],
    ['Cost: an upper estimate, not a measurement', cost(preview)],
    ['Notes', preview.notes],
  ];
  return sections
    .filter(([, lines], index) => index === 0 || lines.length > 0)
    .map(([title, lines]) => [title, ...lines.map((line) => `  ${line}`)].map(plain).join('\n'))
    .join('\n\n');
}

function verdict({ name, illegal, gpus, hardware, simulated }: Preview): string {
  if (illegal.length > 0) return `NO  ${name}: the baseline cannot start`;
  if (hardware.gpu_kind === CPU_GPU_KIND && hardware.gpus === 1)
    return `OK  ${name}: the baseline runs without a GPU`;
  const kind = simulated
    ? ', simulated'
    : hardware.gpu_kind === CPU_GPU_KIND
      ? ''
      : ` (${hardware.gpu_kind})`;
  return `OK  ${name}: the baseline takes ${gpus} of ${counted(hardware.gpus, 'GPU')}${kind}`;
}

function launches({ roles }: Preview): [string, string[]][] {
  const isAlone = Object.keys(roles).length === 1;
  return Object.entries(roles).flatMap(([name, role]): [string, string[]][] => {
    const { replicas, argv, options, image } = role;
    const what = `${replicas > 1 ? `${replicas} x ` : ''}${name}${image ? `, in a container of ${image}` : ''}`;
    return [
      [
        `Command of ${what}; ${isAlone ? 'a free port' : 'free ports'} and its GPUs are assigned at launch`,
        [argv.map(quote).join(' ')],
      ],
      [
        `Options of ${name}, written to ${options?.path}${options?.base ? ` over those of ${options.base}` : ''}`,
        options ? [JSON.stringify(options.data)] : [],
      ],
      [`Flags of ${name} from the spec; the others are redline's`, isAlone ? [] : flags(role)],
      [`Environment of ${name}, over the ${image ? 'image' : 'host'}'s`, environment(role)],
    ];
  });
}

function flags({ args, sources }: RolePreview): string[] {
  const given = Object.entries(args).filter(([flag, value]) => value !== null && flag in sources.args);
  return table(given.map(([flag, value]) => [`${flag}: ${wordOf(value)}`, `from ${sources.args[flag]}`]));
}

function environment({ env, sources }: RolePreview): string[] {
  const words = (name: string, value: RolePreview['env'][string]): string => {
    if (typeof value !== 'object') return `${name}=${quote(String(value))}`;
    if ('from_env' in value) return `${name} is the host's $${value.from_env}`;
    return `${name} is ${'unset' in value ? 'unset' : "left as the host's"}`;
  };
  return table(
    Object.entries(env).map(([name, value]) => [
      words(name, value),
      `from ${sources.env[name] ?? 'redline'}`,
    ]),
  );
}

function memory({ memory: { weight_bytes, kv_bytes_per_token } }: Preview): string[] {
  if (weight_bytes === null) return [];
  const cache =
    kv_bytes_per_token === null ? 'of unknown size' : `${figure(kv_bytes_per_token / 1024)} KiB a token`;
  return [`weights about ${figure(weight_bytes / GIB)} GiB, KV cache ${cache}`];
}

function traffic({ trace }: Preview): string[] {
  return trace.windows.flatMap((window) => [
    `${timeSpan(window.duration_s)} from ${timeSpan(window.start_s)}, replayed in ${timeSpan(window.replay_s)}: ` +
      `${counted(window.requests, 'request')}, ${figure(window.requests / window.replay_s)} req/s`,
    `mean input ${figure(window.mean_input_tokens)} tokens, mean output ${figure(window.mean_output_tokens)}, ` +
      `longest request ${figure(window.max_total_tokens)}, prefix reuse ${percent(window.prefix_reuse)}`,
  ]);
}

function spaceTitle({ space: { legal, configs, estimated } }: Preview): string {
  return `Space: ${estimated ? 'about ' : ''}${figure(legal)} of ${counted(configs, 'config')} legal`;
}

function space({ space: { knobs } }: Preview): string[] {
  return table(
    Object.entries(knobs).map(([knob, values]) => [
      knob.replace(/^args\./, ''),
      values.map(wordOf).join(', '),
    ]),
  );
}

function cost({ cost: estimate, simulated }: Preview): string[] {
  const { upper_seconds, upper_gpu_hours, launches: count, probes, assumed_launch_s } = estimate;
  return [
    `up to ${timeSpan(upper_seconds)} and ${figure(upper_gpu_hours)} ${simulated ? 'simulated ' : ''}GPU-hours: ` +
      `${counted(count, 'trial')} with ${counted(probes, 'whole probe')}, within the spec's budget`,
    `It assumes ${timeSpan(assumed_launch_s)} a launch and one trial at a time. Races and early stops cost less.`,
  ];
}
