{
  const field = Object.assign(document.createElement("input"), {placeholder: "What to pack", ariaLabel: "New item"});
  field.onkeydown = event => {
    if (event.key !== "Enter" || !field.value.trim()) return;
    items.push({name: field.value.trim()});
    field.value = "";
    save();
  };
  document.querySelector("h1").after(field);
}
