/// The files of the two pages, which are built into the program. Package.swift lists them too.
enum PageFiles {
    static func bytes(of name: String) -> [UInt8]? {
        switch name {
        case "index.html": PackageResources.index_html
        case "guest.html": PackageResources.guest_html
        default: nil
        }
    }
}
