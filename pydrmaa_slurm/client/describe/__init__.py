"""Turn a template, its category and its native specification into a JobDescriptor. Start at `describe.describe`."""
