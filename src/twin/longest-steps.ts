/** Tells the longest step since any moment. It keeps only the steps that no later one has outlasted. */
export class LongestSteps {
  private readonly lengthsMs: number[] = [];
  private readonly endsMs: number[] = [];

  add(lengthMs: number, endMs: number): void {
    const { lengthsMs, endsMs } = this;
    while (lengthsMs.length > 0 && lengthsMs[lengthsMs.length - 1]! <= lengthMs) {
      lengthsMs.pop();
      endsMs.pop();
    }
    lengthsMs.push(lengthMs);
    endsMs.push(endMs);
  }

  /** Of the steps that ended after this; 0 if none did. */
  since(atMs: number): number {
    let first = this.endsMs.length;
    while (first > 0 && this.endsMs[first - 1]! > atMs) first--;
    return this.lengthsMs[first] ?? 0;
  }
}
