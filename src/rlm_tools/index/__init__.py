"""Library. The on-disk format of the text index, which the indexer writes and workers read.

Also the symbol index's table of keys, which a worker or the server holds.
"""
