# With Temporal's defaults, each step of a trial waits about 100 ms on the server while its GPUs idle.
history.transferProcessorMaxPollRPS:
  - value: 500
history.timerProcessorMaxPollRPS:
  - value: 500
history.timerProcessorMaxTimeShift:
  - value: 10ms
