import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import tseslint from 'typescript-eslint';

const PURE = [
  'support',
  'spec',
  'study',
  'slo',
  'workload',
  'engines',
  'twin',
  'search',
  'fleet',
  'matrix',
  'compare',
  'sweep',
  'report',
];
const IO = ['system', 'trace', 'load', 'host', 'sim', 'store', 'recipes'];
const TEMPORAL = ['workflows', 'activities'];
const ENTRY = ['workers', 'cli'];

/** Imports point one way: entry points, then Temporal code, then the parts that do I/O, then the pure parts. */
function forbid(folders, above, packages = []) {
  const patterns = [
    { regex: `^(\\.\\./)+(${above.join('|')})/`, allowTypeImports: folders.includes('workflows') },
    ...packages.map((regex) => ({ regex })),
  ];
  return {
    files: folders.map((folder) => `src/${folder}/**`),
    rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] },
  };
}

export default defineConfig(
  { ignores: ['dist', '.redline'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  // Temporal wants every activity to return a promise, also those with nothing to await.
  { files: ['src/activities/**'], rules: { '@typescript-eslint/require-await': 'off' } },
  forbid(PURE, [...IO, ...TEMPORAL, ...ENTRY], ['^node:', '^@temporalio/']),
  forbid(IO, [...TEMPORAL, ...ENTRY], ['^@temporalio/']),
  forbid(['activities'], ENTRY),
  forbid(['workflows'], [...IO, 'activities', ...ENTRY], ['^node:']),
);
