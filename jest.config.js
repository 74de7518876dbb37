export default {
  roots: ['tests'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  // Most tests wait on real processes, but probes measure latency and must not be crowded.
  maxWorkers: 2,
  testTimeout: 180_000,
};
