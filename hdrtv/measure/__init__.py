"""Measuring finished HDR files: `check` without a reference, and `audit` against one."""
