import EarshotHTTP

/// The files of the two pages, which are built into the program. Package.swift lists them too.
enum PageFiles {
    static func response(for name: String) throws -> HTTPResponse {
        guard let bytes = bytes(of: name) else { throw HTTPError.notFound }
        return HTTPResponse(.bytes(bytes), named: name)
    }

    private static func bytes(of name: String) -> [UInt8]? {
        switch name {
        case "base.css": PackageResources.base_css
        case "chat.css": PackageResources.chat_css
        case "controls.css": PackageResources.controls_css
        case "guest.css": PackageResources.guest_css
        case "overlay.css": PackageResources.overlay_css
        case "owner.css": PackageResources.owner_css
        case "guest.html": PackageResources.guest_html
        case "index.html": PackageResources.index_html
        case "api.js": PackageResources.api_js
        case "composer.js": PackageResources.composer_js
        case "controls.js": PackageResources.controls_js
        case "devices.js": PackageResources.devices_js
        case "dialog.js": PackageResources.dialog_js
        case "doctor.js": PackageResources.doctor_js
        case "dom.js": PackageResources.dom_js
        case "entry.js": PackageResources.entry_js
        case "feedback.js": PackageResources.feedback_js
        case "format.js": PackageResources.format_js
        case "guest.js": PackageResources.guest_js
        case "guestlink.js": PackageResources.guestlink_js
        case "heading.js": PackageResources.heading_js
        case "icons.js": PackageResources.icons_js
        case "linkify.js": PackageResources.linkify_js
        case "links.js": PackageResources.links_js
        case "outbox.js": PackageResources.outbox_js
        case "selection.js": PackageResources.selection_js
        case "places.js": PackageResources.places_js
        case "localsend.js": PackageResources.localsend_js
        case "owner.js": PackageResources.owner_js
        case "pairing.js": PackageResources.pairing_js
        case "picking.js": PackageResources.picking_js
        case "prompts.js": PackageResources.prompts_js
        case "search.js": PackageResources.search_js
        case "settings.js": PackageResources.settings_js
        case "timeline.js": PackageResources.timeline_js
        case "types.js": PackageResources.types_js
        case "uploads.js": PackageResources.uploads_js
        case "icon.svg": PackageResources.icon_svg
        default: nil
        }
    }
}
