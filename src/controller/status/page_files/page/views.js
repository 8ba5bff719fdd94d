// Which view an address names. A view has a `title`; `load(address)`, which gives its data; and
// `show(page)`, which gives its elements, and must do so while `page.data` is still unknown.
import { isId } from "./address.js";
import { eventsView } from "./events.js";
import { findView } from "./find.js";
import { hostView } from "./host.js";
import { hostsView } from "./hosts.js";
import { projectsView } from "./projects.js";
import { sandboxView } from "./sandbox.js";
import { sandboxesView } from "./sandboxes.js";

const LISTS = new Map(Object.entries(
  { hosts: hostsView, sandboxes: sandboxesView, projects: projectsView, events: eventsView }));
const SINGLES = new Map(Object.entries({ hosts: hostView, sandboxes: sandboxView }));

export const viewFor = ({ section, id }) => (id ? isId(id) && SINGLES.get(section) : LISTS.get(section)) || findView;
