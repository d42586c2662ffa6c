"""From a template, its category and its native specification to a JobDescriptor."""
