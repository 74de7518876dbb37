# The variants of a recipe file at its own concurrencies, with one edit over all of them:
#   redline sweep examples/sweep-recipes.yaml --dry-run
name: sweep-recipes-demo
engine:
  kind: sim # leave this out to run the file's own engine
trace:
  path: demo-trace.jsonl
  window: { start: 0s, duration: 3s }
matrix:
  recipes: [sweep-recipe.yaml]
  edit:
    max-num-seqs: 64
