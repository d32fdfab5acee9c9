// A C target needs a source file. This one is here for its module map alone.
