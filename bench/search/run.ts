/** What a strategy would recommend after so much time. */
export interface Moment {
  hostS: number;
  gpuS: number;
  /** The config's index in its world. */
  answer: number | null;
}

/** One strategy on one scenario with one seed. */
export interface Run {
  /** One for each launch of the search. */
  moments: Moment[];
  answer: number | null;
  /** The score per GPU that the strategy claims for its answer. */
  reported: number;
}

export function after(moments: Moment[], seconds: number, gpus: number, answer: number | null): Moment {
  const { hostS = 0, gpuS = 0 } = moments.at(-1) ?? {};
  return { hostS: hostS + seconds, gpuS: gpuS + seconds * gpus, answer };
}
