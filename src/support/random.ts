/** A stable 32-bit hash of its parts. Plain JavaScript, as the workflow sandbox has no `crypto`. */
export function hash32(...parts: (string | number)[]): number {
  let hash = 0x9e3779b9;
  for (const part of parts) {
    if (typeof part === 'number' && part === (part | 0)) {
      hash = mix(hash ^ mix(part));
    } else {
      const text = String(part);
      for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
      hash = mix(hash + text.length);
    }
  }
  return hash >>> 0;
}

/** A stable number in [0, 1) for its parts. */
export function unitHash(...parts: (string | number)[]): number {
  return hash32(...parts) / 2 ** 32;
}

/** A generator of numbers in [0, 1) that depends on the seed alone. */
export function seededRandom(...seed: (string | number)[]): () => number {
  let state = hash32(...seed);
  return () => (mix((state = (state + 0x9e3779b9) | 0)) >>> 0) / 2 ** 32;
}

function mix(value: number): number {
  value = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  value = Math.imul(value ^ (value >>> 13), 0xc2b2ae35);
  return value ^ (value >>> 16);
}
