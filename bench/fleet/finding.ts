/** One printed line. `met` is set where the figure has a target. */
export interface Finding {
  what: string;
  value: string;
  met?: boolean;
}
