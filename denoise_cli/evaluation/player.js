// Shows one of a recording's players at a time, and hands the place and the volume on to the next.
for (const example of document.querySelectorAll(".versions")) {
  let current = example.querySelector("input:checked ~ audio");
  example.classList.add("switched");
  example.addEventListener("change", ({ target }) => {
    const next = target.parentNode.querySelector("audio");
    const playing = !current.paused;
    next.currentTime = current.ended ? 0 : current.currentTime;
    next.volume = current.volume;
    current.pause();
    if (playing) next.play().catch(() => {}); // a second switch may cut this one short
    current = next;
  });
}
