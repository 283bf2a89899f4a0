//! The GPU's lines in `onward info`.

use std::fs;

use onward_gpu::Tool;

/// A folder for each GPU that NVIDIA's driver has. Reading it does not wake the GPU.
const DRIVER_GPUS: &str = "/proc/driver/nvidia/gpus";

pub fn devices() -> String {
    let model = |folder: fs::DirEntry| {
        let text = fs::read_to_string(folder.path().join("information")).ok()?;
        let model = text.lines().find_map(|line| line.strip_prefix("Model:"))?;
        Some(model.trim().to_owned())
    };
    let folders = fs::read_dir(DRIVER_GPUS).into_iter().flatten().flatten();
    let mut models: Vec<String> = folders.filter_map(model).collect();
    models.sort();
    let alike = models.chunk_by(|a, b| a == b);
    let listed: Vec<_> = alike
        .map(|it| format!("{} x {}", it.len(), it[0]))
        .collect();
    match (listed.is_empty(), onward_gpu::live::has_driver()) {
        (false, _) => listed.join(", "),
        (true, true) => "NVIDIA's driver is loaded, and does not list its devices here".into(),
        (true, false) => "none; `onward explain` still reads CUDA core files".into(),
    }
}

pub fn tool(tool: Tool) -> String {
    let loss = match tool {
        Tool::Nvdisasm => "GPU threads are shown by line and no cause is named",
        Tool::CudaGdb => "`onward attach` sees the host only",
    };
    match tool.find() {
        Some(path) => format!("{path:?}"),
        None => format!("not found, so {loss}\n  help: {}", tool.how_to_install()),
    }
}
