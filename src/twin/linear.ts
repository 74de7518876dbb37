/** One equation, `terms · unknowns = value`, divided by its noise. Unknowns go by name. */
export interface Equation {
  terms: [name: string, weight: number][];
  value: number;
}

/** The least-squares solution of equations whose unknowns are each, beforehand, 0 give or take `spreadOf` them. */
export class Posterior {
  private readonly places = new Map<string, number>();
  /** The Cholesky factor of the normal equations. */
  private readonly lower: Float64Array[];
  private readonly means: Float64Array;

  constructor(
    equations: Equation[],
    private readonly spreadOf: (name: string) => number,
  ) {
    const { places } = this;
    for (const { terms } of equations) {
      for (const [name] of terms) if (!places.has(name)) places.set(name, places.size);
    }
    const normal = Array.from(places, () => new Float64Array(places.size));
    const right = new Float64Array(places.size);
    for (const [name, i] of places) normal[i]![i] = spreadOf(name) ** -2;
    for (const { terms, value } of equations) {
      const placed = terms.map(([name, weight]) => ({ at: places.get(name)!, weight }));
      for (const row of placed) {
        right[row.at]! += row.weight * value;
        for (const column of placed) normal[row.at]![column.at]! += row.weight * column.weight;
      }
    }
    this.lower = cholesky(normal);
    this.means = this.backward(this.forward(right));
  }

  mean(name: string): number {
    return this.means[this.places.get(name) ?? -1] ?? 0;
  }

  /** The standard deviation of a weighted sum of distinct unknowns, which need not be in any equation. */
  spread(terms: Equation['terms']): number {
    const weights = new Float64Array(this.places.size);
    let unseen = 0;
    for (const [name, weight] of terms) {
      const place = this.places.get(name);
      if (place === undefined) unseen += (weight * this.spreadOf(name)) ** 2;
      else weights[place]! += weight;
    }
    return Math.sqrt(this.forward(weights).reduce((total, value) => total + value * value, unseen));
  }

  private forward(values: Float64Array): Float64Array {
    this.lower.forEach((row, i) => {
      for (let j = 0; j < i; j++) values[i]! -= row[j]! * values[j]!;
      values[i]! /= row[i]!;
    });
    return values;
  }

  private backward(values: Float64Array): Float64Array {
    for (let i = values.length - 1; i >= 0; i--) {
      const row = this.lower[i]!;
      values[i]! /= row[i]!;
      for (let j = 0; j < i; j++) values[j]! -= row[j]! * values[i]!;
    }
    return values;
  }
}

/** In place: the lower triangle becomes the factor. */
function cholesky(matrix: Float64Array[]): Float64Array[] {
  matrix.forEach((row, i) => {
    for (let j = 0; j <= i; j++) {
      const above = matrix[j]!;
      let rest = row[j]!;
      for (let k = 0; k < j; k++) rest -= row[k]! * above[k]!;
      row[j] = j === i ? Math.sqrt(rest) : rest / above[j]!;
    }
  });
  return matrix;
}
