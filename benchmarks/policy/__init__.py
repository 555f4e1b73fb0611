"""Making and judging the policy that ships with the package. See docs/benchmarks-controller.md."""
