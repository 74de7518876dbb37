import { CancellationScope } from '@temporalio/workflow';

/** Saves in the background, one save at a time: a store that is down or full must not keep GPUs waiting. */
export class Saver<Changes> {
  private unsaved: Changes | null = null;
  private saving = false;

  constructor(
    private readonly merge: (older: Changes, newer: Changes) => Changes,
    private readonly save: (changes: Changes) => Promise<void>,
  ) {}

  get idle(): boolean {
    return !this.saving;
  }

  add(changes: Changes): void {
    this.unsaved = this.unsaved ? this.merge(this.unsaved, changes) : changes;
    if (this.saving) return;
    this.saving = true;
    void CancellationScope.nonCancellable(async () => {
      while (this.unsaved) {
        const next = this.unsaved;
        this.unsaved = null;
        await this.save(next);
      }
      this.saving = false;
    });
  }
}
