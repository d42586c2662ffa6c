"""Keep the state of every job. Code outside this package uses `Tracker`, and reads but never changes a `Job`.

Three rules hold throughout:

- A job is its cluster, its number and its identity. An answer about another job with that number is no answer.
- Success needs a record that shows it, for the job and for every task of an array.
- Absence from one answer proves nothing, and a job that any source shows alive has not ended.
"""
