"""Downloads, one module for each data set, the simulators, and the editions.

A data set module starts with its citation, terms, address and checksums, lists its downloads in
``FILES``, and defines ``read(data_directory)``. An entry in `editions.EDITIONS` makes it buildable.
"""
