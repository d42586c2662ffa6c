"""The simulated controller.

At submission, `admission` accepts or refuses a job, with the `Demand` that `defaults`, `gres` and `features` make of
it. Then `eligibility` decides when each of its tasks may start, `queue` which starts next, and `controller` follows
it to its end. Nothing here takes a lock or starts a process.
"""
