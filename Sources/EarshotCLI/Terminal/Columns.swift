internal import CEarshotEdit
import EarshotLibC

/// All our text is UTF-8, whatever the locale says. libedit and `wcwidth` go by the locale.
let isLocaleSet: Bool = {
    let isUTF8 = setlocale(LC_CTYPE, "") != nil && String(cString: nl_langinfo(nl_item(CODESET))) == "UTF-8"
    return isUTF8 || setlocale(LC_CTYPE, utf8Locale) != nil
}()

func columns(of scalar: Unicode.Scalar) -> Int {
    let width = isLocaleSet ? Int(wcwidth(wchar_t(scalar.value))) : 1
    return width < 0 ? 1 : width
}

/// How many rows below its start the cursor is, once libedit has drawn these characters.
func rowsTaken(by line: some Sequence<Unicode.Scalar>, columns: Int) -> Int {
    var (row, column) = (0, 0)
    func advance(by width: Int) {
        // A wide character that does not fit goes whole to the next row.
        if column + width > columns { (row, column) = (row + 1, 0) }
        column += width
        if column >= columns { (row, column) = (row + 1, 0) }
    }
    for scalar in line {
        switch scalar {
        case "\n": (row, column) = (row + 1, 0)
        case "\t": repeat { advance(by: 1) } while !column.isMultiple(of: 8)
        // They are spelled out, as ^A and \U+FFFF.
        case ..<" ", "\u{7F}"..."\u{9F}": for _ in 0..<2 { advance(by: 1) }
        case _ where !scalar.isASCII && wcwidth(wchar_t(scalar.value)) < 0:
            for _ in 0..<(scalar.value > 0xFFFF ? 8 : 7) { advance(by: 1) }
        default: advance(by: scalar.width)
        }
    }
    return row
}
