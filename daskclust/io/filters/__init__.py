"""`--where`: a condition in SQL, and the files, row groups and rows that meet it."""
