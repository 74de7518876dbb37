export default {
  roots: ['tests'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2023' } }] },
  extensionsToTreatAsEsm: ['.ts'],
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  // Probes measure real latency, so test files do not compete for the CPU.
  maxWorkers: 1,
  testTimeout: 120_000,
};
