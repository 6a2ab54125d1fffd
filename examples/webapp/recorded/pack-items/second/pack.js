decorators.push((item, row) => {
  const box = Object.assign(document.createElement("input"), {type: "checkbox", checked: item.packed, ariaLabel: "Packed"});
  box.onchange = () => {
    item.packed = box.checked;
    save();
  };
  row.prepend(box);
});
