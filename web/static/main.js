// Starts the page's scripts. The page can be read without any of them.

import "./live.js";
import "./navigate.js";
import "./readout.js";
import "./change.js";
