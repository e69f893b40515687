"""Reading and writing plain files safely: archives, tables, locks and staged outputs."""
