task: counting
dataset_path: json
dataset_kwargs:
  data_files: { test: quality-task/counting.jsonl }
test_split: test
output_type: generate_until
doc_to_text: '{{start}}'
doc_to_target: '{{next}}'
generation_kwargs: { until: [','], max_gen_toks: 6, do_sample: false }
filter_list:
  - name: number
    filter:
      - { function: regex, regex_pattern: '([0-9]+)' }
      - function: take_first
metric_list:
  - { metric: exact_match, aggregation: mean, higher_is_better: true }
