// Fetches this address again with the browser's key, and shows the page that comes. The server puts this inline.
{
  const STORED_KEY = "threadrail.key";

  const handedKey = location.hash.match(/^#key=(\w+)$/)?.[1];
  history.replaceState(history.state, "", location.pathname);

  const parsed = new Promise((done) => document.addEventListener("readystatechange", done, { once: true }));

  const storedKey = () => {
    try {
      return JSON.parse(localStorage.getItem(STORED_KEY));
    } catch {
      return null;
    }
  };

  const keep = (key) => {
    try {
      localStorage.setItem(STORED_KEY, JSON.stringify(key));
    } catch {
      document.documentElement.dataset.key = key;
    }
  };

  // Any site can link here with a fragment, so a key is kept only once the server has taken it.
  const fetchPage = async () => {
    for (const key of [handedKey, storedKey()].filter(Boolean)) {
      const headers = { "x-threadrail-key": key, "x-time-zone": Intl.DateTimeFormat().resolvedOptions().timeZone };
      const response = await fetch(location.pathname, { headers });
      if (response.status === 401) continue;
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!page.getElementById("state")) throw new Error(`status ${response.status}`);
      keep(key);
      return page;
    }
    return null;
  };

  const reveal = async (id) => {
    await parsed;
    document.getElementById(id).hidden = false;
    document.querySelector(`#${id} input`)?.focus();
    return false;
  };

  const show = async (page) => {
    if (!page) return reveal("sign-in");
    await parsed;
    document.title = page.title;
    document.body.replaceWith(page.body);
    return true;
  };

  window.pageShown = fetchPage().then(show, () => reveal("no-page"));
}
