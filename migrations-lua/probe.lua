#!lua
-- Writes nothing. Redis refuses it whenever it would refuse a write: when full, read-only or unable to save.
return 1
