/** The latest results of a pure function, kept for as long as the object that they were computed from. */
export class Memo<Value> {
  private readonly byOwner = new WeakMap<object, Map<string, Value>>();

  constructor(private readonly capacity: number) {}

  get(owner: object, key: string, compute: () => Value): Value {
    const values = this.byOwner.get(owner) ?? new Map<string, Value>();
    this.byOwner.set(owner, values);
    const value = values.has(key) ? values.get(key)! : compute();
    // A map keeps the order of insertion, so its first key is the least recently used.
    values.delete(key);
    values.set(key, value);
    if (values.size > this.capacity) values.delete(values.keys().next().value!);
    return value;
  }
}
