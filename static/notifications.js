// A service worker that only lets the page show notifications. It handles no request.
addEventListener("notificationclick", (event) => {
  event.notification.close();
  const show = ([page]) => (page ? page.focus() : clients.openWindow("/"));
  event.waitUntil(clients.matchAll({ type: "window", includeUncontrolled: true }).then(show));
});
