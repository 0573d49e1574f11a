"""The rules of the domain. Events and the time go in and results come out, with no I/O."""
