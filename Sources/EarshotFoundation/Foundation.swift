// Foundation's core. On Linux the rest of it would bring ICU, which is larger than all of Earshot.
#if os(Linux)
    @_exported import FoundationEssentials
#else
    @_exported import Foundation
#endif
