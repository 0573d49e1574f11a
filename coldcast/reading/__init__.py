"""Turns users' files and Kafka messages into checked events. `files` and `messages` are the two ways in.

A row's way through:

1. `formats` splits the bytes into blocks of cells. `layout` says which column holds which field, from the names
   that a `profile` knows.
2. `rules.each_row` takes, passes over or rejects each row of a block. It has `values` read times, numbers and codes.
   A message's way ends here.
3. For a file, `tables` drives those two steps, has `rules.clutter` undo a report's layout and `rules.unread` doubt
   the other columns, and keeps the `report`.
   If a late row shows another date order, decimal mark or sign (`values.conventions`), it reads the table again.
4. `rules.whole_table` and then `rules.whole_run` look for what no single row can show.
"""
