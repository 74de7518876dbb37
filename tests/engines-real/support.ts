import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from '@jest/globals';
import { builtFile } from '../../src/system/paths.js';

/** A Hugging Face folder with a small model and its tokenizer. */
export const MODEL = process.env.REDLINE_TEST_MODEL ?? '';

/**
 * The Python environment that a variable names, as `engine.env` for its programs, and a `test` that is skipped
 * unless it has this program.
 */
export function installed(variable, program, { needsModel = false } = {}) {
  const bin = join(process.env[variable] ?? '', 'bin');
  const isThere = !!process.env[variable] && existsSync(join(bin, program)) && (!needsModel || MODEL !== '');
  return {
    bin,
    env: { PATH: `${bin}:${process.env.PATH}`, HF_HUB_OFFLINE: 1 },
    test: isThere ? test : test.skip,
  };
}

export const SIM = [process.execPath, builtFile('sim/main.js')];

/** Runs `program` with only these flags of those that an adapter generates, each of which takes a value. */
export function keeping(flags, program) {
  const script = `n=$#; while [ $n -gt 0 ]; do case $1 in ${flags.join('|')}) set -- "$@" "$1" "$2";; esac; shift; n=$((n-1)); done`;
  return ['sh', '-c', `${script}; exec ${program.join(' ')} "$@"`, 'sh'];
}
