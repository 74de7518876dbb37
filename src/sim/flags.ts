import { Fatal } from './log.js';

const words = (text: string): string[] => text.trim().split(/\s+/);

/** Flags with no value; each also has a `--no-` form. From the second line on, they have no effect here. */
const SWITCHES = new Set(
  words(`version headless enable-expert-parallel enable-prefix-caching enable-chunked-prefill disable-log-stats
    enable-prompt-tokens-details enforce-eager trust-remote-code async-scheduling enable-log-requests
    disable-log-requests disable-uvicorn-access-log disable-custom-all-reduce enable-auto-tool-choice enable-eplb
    enable-dbo enable-sleep-mode disable-cascade-attn disable-sliding-window disable-hybrid-kv-cache-manager
    skip-tokenizer-init aggregate-engine-logging enable-force-include-usage language-model-only`),
);

const SIMULATED = words(`model host port api-key served-model-name tensor-parallel-size data-parallel-size
  pipeline-parallel-size max-num-seqs max-num-batched-tokens gpu-memory-utilization max-model-len kv-cache-dtype
  kv-transfer-config performance-mode nnodes node-rank master-addr master-port`);

const SIM_ONLY = words(`sim-model sim-model-config sim-speedup sim-load-seconds sim-oom-above-tokens
  sim-oom-above-seqs sim-hang-after-requests sim-crash-after-requests sim-fail-launches sim-launch-file
  sim-launch-fault sim-transfer-slowdown`);

const WITHOUT_EFFECT =
  words(`dtype quantization load-format tokenizer tokenizer-mode revision seed download-dir
  hf-token hf-overrides chat-template generation-config override-generation-config reasoning-parser
  tool-call-parser block-size compilation-config speculative-config attention-backend attention-config
  all2all-backend moe-backend max-cudagraph-capture-size cudagraph-capture-sizes stream-interval api-server-count
  distributed-executor-backend data-parallel-size-local data-parallel-rpc-port scheduling-policy
  long-prefill-token-threshold prefix-caching-hash-algo limit-mm-per-prompt uvicorn-log-level max-log-len
  max-logprobs shutdown-timeout`);

const VALUED = new Set([...SIMULATED, ...SIM_ONLY, ...WITHOUT_EFFECT]);
const LISTS = new Set(words('served-model-name api-key cudagraph-capture-sizes'));

const SHORT: Record<string, string> = {
  tp: 'tensor-parallel-size',
  dp: 'data-parallel-size',
  pp: 'pipeline-parallel-size',
  ep: 'enable-expert-parallel',
  cc: 'compilation-config',
  q: 'quantization',
};

const SIZE_SUFFIXES: Record<string, number> = { '': 1, k: 1e3, K: 2 ** 10, m: 1e6, M: 2 ** 20 };

export function usageError(message: string): Fatal {
  return new Fatal([`redline-sim: error: ${message}`], 2);
}

/** A command line, read as `vllm serve` reads it: `-` or `_`, a value after a space or `=`, and the last one wins. */
export class Flags {
  private readonly values = new Map<string, string[]>();
  private readonly switches = new Map<string, boolean>();

  constructor(argv: readonly string[]) {
    const rest = [...argv];
    const unknown: string[] = [];
    for (let word; (word = rest.shift()) !== undefined;) {
      if (isFlag(word)) {
        if (!this.take(word, rest)) unknown.push(word);
      } else if (this.values.has('model') || unknown.length > 0) unknown.push(word);
      else this.values.set('model', [word]);
    }
    if (unknown.length > 0) throw usageError(`unrecognized arguments: ${unknown.join(' ')}`);
  }

  isOn(name: string): boolean | undefined {
    return this.switches.get(name);
  }

  list(name: string): string[] | undefined {
    return this.values.get(name);
  }

  text(name: string): string | undefined {
    return this.values.get(name)?.[0];
  }

  /** A whole number of at least `least`, which may end in `k`, `K`, `m` or `M`. */
  count(name: string, least = 1): number | undefined {
    return this.read(name, 'int', (text) => {
      const [, digits, suffix = ''] = /^(\d+(?:\.\d+)?)([kKmM]?)$/.exec(text) ?? [];
      const value = Number(digits) * SIZE_SUFFIXES[suffix]!;
      return Number.isSafeInteger(value) && value >= least ? value : undefined;
    });
  }

  number(name: string, isValid: (value: number) => boolean): number | undefined {
    return this.read(name, 'float', (text) =>
      text.trim() && Number.isFinite(Number(text)) && isValid(Number(text)) ? Number(text) : undefined,
    );
  }

  json(name: string): unknown {
    return this.read(name, 'JSON', (text) => {
      try {
        return JSON.parse(text) as unknown;
      } catch {
        return undefined;
      }
    });
  }

  choice<T extends string>(name: string, choices: readonly T[]): T | undefined {
    const text = this.text(name) as T | undefined;
    if (text === undefined || choices.includes(text)) return text;
    throw usageError(`argument --${name}: invalid choice: '${text}' (choose from ${choices.join(', ')})`);
  }

  private read<T>(name: string, kind: string, parse: (text: string) => T | undefined): T | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    const value = parse(text);
    if (value === undefined) throw usageError(`argument --${name}: invalid ${kind} value: '${text}'`);
    return value;
  }

  /** Takes a flag's values from the front of `rest`. False if there is no such flag. */
  private take(word: string, rest: string[]): boolean {
    const [, dashes, typed = '', path = '', inline] = /^(--?)([^=.]*)(\.[^=]*)?(?:=(.*))?$/s.exec(word) ?? [];
    const name = dashes === '-' ? (SHORT[typed] ?? '') : typed.replaceAll('_', '-');
    const positive = name.replace(/^no-/, '');
    if (SWITCHES.has(positive) && inline === undefined) {
      this.switches.set(positive, name === positive);
      return true;
    }
    if (!VALUED.has(name)) return false;
    const values = inline === undefined ? [] : [inline];
    while (rest[0] !== undefined && !isFlag(rest[0]) && (values.length === 0 || LISTS.has(name))) {
      values.push(rest.shift()!);
    }
    if (values.length === 0) throw usageError(`argument --${name}: expected one argument`);
    this.values.set(name + path, values);
    return true;
  }
}

function isFlag(word: string): boolean {
  return /^--?[A-Za-z]/.test(word);
}
