//! The status page: plain files, embedded in the binary.

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// The content type and the text of the file at `/ui/NAME`. The empty name is the page itself.
pub fn asset(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        "" | "index.html" => (HTML, include_str!("index.html")),
        "icon.svg" => ("image/svg+xml", include_str!("icon.svg")),
        "backends.css" => (CSS, include_str!("backends.css")),
        "functions.css" => (CSS, include_str!("functions.css")),
        "page.css" => (CSS, include_str!("page.css")),
        "api.js" => (SCRIPT, include_str!("api.js")),
        "backends.js" => (SCRIPT, include_str!("backends.js")),
        "detail.js" => (SCRIPT, include_str!("detail.js")),
        "dom.js" => (SCRIPT, include_str!("dom.js")),
        "format.js" => (SCRIPT, include_str!("format.js")),
        "functions.js" => (SCRIPT, include_str!("functions.js")),
        "grid.js" => (SCRIPT, include_str!("grid.js")),
        "main.js" => (SCRIPT, include_str!("main.js")),
        "overview.js" => (SCRIPT, include_str!("overview.js")),
        "plot.js" => (SCRIPT, include_str!("plot.js")),
        "selection.js" => (SCRIPT, include_str!("selection.js")),
        "states.js" => (SCRIPT, include_str!("states.js")),
        "theme.js" => (SCRIPT, include_str!("theme.js")),
        "traffic.js" => (SCRIPT, include_str!("traffic.js")),
        _ => return None,
    })
}
