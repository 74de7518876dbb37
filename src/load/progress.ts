/** How a running replay stands, over its judged requests. */
export interface ReplayProgress {
  elapsed_s: number;
  /** Until the window ends. The drain follows. */
  left_s: number;
  sent: number;
  passed: number;
  missed: number;
  requests: number;
}
