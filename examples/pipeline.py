"""Count the primes below 40,000 in four jobs, then add the counts up in a job that waits for them.

Runs on Slurm, or wherever PYDRMAA_SLURM_CONTACT points: `sim` for this machine, `rest:URL` for slurmrestd.
"""

from concurrent.futures import as_completed

from pydrmaa_slurm import Executor

COUNT_PRIMES = 'seq "$1" "$2" | factor | awk "NF == 2" | wc -l'
spans = [(start + 1, start + 10_000) for start in range(0, 40_000, 10_000)]

with Executor() as executor:
    commands = [["sh", "-c", COUNT_PRIMES, "sh", first, last] for first, last in spans]
    counts = executor.submit_many(commands, stdout="primes/%a", memory="100M", time=5, max_running=2)
    add_up = ["awk", "{ sum += $1 } END { print sum }", *(count.stdout for count in counts)]
    total = executor.submit(add_up, stdout="primes/total", after=counts)

    for done, count in enumerate(as_completed(counts), 1):
        count.result()  # raises if the job failed
        print(f"{done} of {len(counts)} counted")
    total.result()

print(total.stdout.read_text().strip(), "primes")
