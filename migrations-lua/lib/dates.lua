-- The part of a write's plan that few calls need, so that the others do not decode it: what it takes to begin a day,
-- and how long each kind of key lives. `store::write::plan` describes each field.
return cjson.decode(ARGV[2])
