// Apps import the same logging under either name.
@_exported import os
