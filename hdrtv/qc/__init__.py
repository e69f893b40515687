"""Quality control: `hdrtv.check` and `hdrtv.audit`."""
